"""A report in each of its forms. Nothing here knows a protocol."""
