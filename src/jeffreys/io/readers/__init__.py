"""One small reader for each format. Each gives the cells as they are stored."""
