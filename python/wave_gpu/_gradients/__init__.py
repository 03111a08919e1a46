"""Gradients of launches and of array operations."""

from . import watching as watching
