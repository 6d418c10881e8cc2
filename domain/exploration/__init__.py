"""Explorations: budgeted rounds on a memory, signed by four independent roles."""
