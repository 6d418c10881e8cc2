"""A report in each of its forms: HTML, Markdown, CSV, JSON and JUnit. It knows no protocol.

Start with ``forms.py``.
"""
