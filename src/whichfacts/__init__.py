"""Find out which knowledge-graph facts a language model uses, and how many you can drop."""
