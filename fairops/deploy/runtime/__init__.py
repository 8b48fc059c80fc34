"""What runs inside a bento. It is vendored, so it imports only `TO_SERVE` of ours."""
