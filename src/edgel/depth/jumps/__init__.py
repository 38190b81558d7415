"""Where one surface ends and the next begins, and the pixels that lie on neither."""
