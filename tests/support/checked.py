"""Short views of what checking a result found."""


def figures_of(checked):
    """Return each figure's value and status, by its title."""
    return {
        each["title"]: (each["recomputed"] and round(each["recomputed"], 4), each["status"])
        for each in checked.metrics
    }


def warnings_of(checked):
    """Return the messages of all findings but the notes, as one text."""
    return "\n".join(each.message for each in checked.findings if each.severity != "note")
