"""The text of PDF, Word, HTML, e-mail and plain files, and of whole folders of them."""
