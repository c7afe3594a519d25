"""Recording tokens and cost, and enforcing budgets."""
