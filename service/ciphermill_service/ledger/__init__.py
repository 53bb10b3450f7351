"""The SQL database that is the truth about tenants, objects, jobs and workers."""
