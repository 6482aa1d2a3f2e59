"""The one cleaning step that the cells of every format go through."""
