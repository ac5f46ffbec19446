"""Tables in text, as loggers, phones and spreadsheets write them."""
