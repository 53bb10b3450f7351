"""Whole workloads, each written as a user of each library would write it."""
