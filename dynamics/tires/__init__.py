"""Tire coefficients, `.tir` files and force models."""
