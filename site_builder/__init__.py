"""What turns the notebooks into the site's pages. It is no part of the installed package."""
