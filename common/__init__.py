"""Utilities without vehicle physics: errors, validation, units, files, tables, parallel jobs and reports."""
