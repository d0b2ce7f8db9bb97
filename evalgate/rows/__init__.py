"""The rows of tables, workbooks and JSON files, as people and their tools save them."""
