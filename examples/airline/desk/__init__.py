"""An airline's service desk."""
