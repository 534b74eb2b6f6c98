"""What every route and page stands on: access, errors, limits and templates."""
