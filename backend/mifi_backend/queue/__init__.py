"""From a spec to rows that workers claim. The row is the truth; a message is only a wake-up."""
