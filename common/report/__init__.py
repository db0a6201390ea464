"""Report building blocks: tables, figures and the HTML page that contains them."""
