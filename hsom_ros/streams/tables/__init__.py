"""CSV files of samples, as loggers and spreadsheets save them."""
