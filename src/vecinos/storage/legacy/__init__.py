"""What opens the files and pickles of earlier releases."""
