"""Text that must stay text, and a campaign that goes wrong in every way that a report shows."""

HOSTILE = [
    "<script>alert(1)</script>\x1b[31m|[x](//e.test) @all",
    '=HYPERLINK("//e.test")',
    "+1+1;-2+3",
    '@SUM(A1)"><img src=x onerror=alert(1)>',
    "\u202e]]></style></title>**bold**",
]
# t01 fails once, and t02 always.
MISHAPS = f"""\
if (step, task.id, arm) == ("run", "t01", "curate") and not hasattr(hook, "failed"):
    hook.failed = True
    raise OSError({HOSTILE[0]!r})
if (step, task.id) == ("run", "t02"):
    raise OSError({HOSTILE[3]!r})"""
FORMS = ("html", "md", "csv", "json", "xml")


def written(space, *arguments, code=0):
    """Return a report in every form, by suffix, and as the terminal shows it."""
    outputs = [part for form in FORMS for part in ("-o", f"out.{form}")]
    result = space.run("report", *arguments, *outputs)
    assert result.code == code, result.out + result.err
    texts = {form: (space.folder / f"out.{form}").read_text("utf-8-sig") for form in FORMS}
    return texts | {"terminal": result.out}
