"""The ways to find each dense row's nearest centre. `strategy` chooses among them."""
