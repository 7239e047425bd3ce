"""The core: facts, problems, domains, conditions, text and statistics. It never imports Inspect."""
