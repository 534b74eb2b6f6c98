"""What users do, one folder each, with its routes, pages, queries and jobs together."""
