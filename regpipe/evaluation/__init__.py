"""Metrics, and the benchmark that scores many pairs with them."""
