"""A hierarchy study's spec and analysis. `mifi.hierarchy` trains and flies its teams."""
