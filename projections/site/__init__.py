"""The pages of a ledger, which ``evalledger view`` serves and ``report --site`` writes.

Start with ``site.py``: it turns an audit and a page's path into that page. ``contents.py`` says
which pages there are, and ``frame.py`` what they all share. Every link is relative.

    index.html                        all work
    audit.html                        what was verified, and the findings
    work/ID/index.html, lineage.html  one subject's report, and what it rests on
    work/ID/lists/FILTER-PAGE.html    its tasks
    work/ID/tasks/NUMBER.html         one task, side by side
    benchmarks/index.html, ID/        leaderboards; those of runs have lists and tasks too
    events/PAGE.html                  a hundred events
"""
