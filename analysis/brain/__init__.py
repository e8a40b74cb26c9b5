"""Searchlight RSA: from response patterns to maps and regions."""
