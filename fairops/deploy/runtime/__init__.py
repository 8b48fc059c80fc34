"""What runs inside a bento. It is carried there, so it imports only `carry.TO_SERVE` of ours."""
