"""Terminal tables, generated sentences, the HTML report and charts. Formats results only."""
