"""Results scored against labels."""
