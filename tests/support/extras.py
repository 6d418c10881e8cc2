"""Libraries that only an extra of the product installs."""

import sys

import pytest


def optional(module):
    """Import a module and return its package. Without it, skip the test, which is then counted."""
    package = module.partition(".")[0]
    pytest.importorskip(module, reason=f"the optional package {package} is not installed")
    return sys.modules[package]
