"""Sphinx settings. The tests run the manual's examples."""

import skmlx

project = "skmlx"
copyright = "the skmlx developers"
release = skmlx.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
html_theme = "furo"
templates_path = ["_templates"]
default_role = "code"
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
