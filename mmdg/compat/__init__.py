"""The only code that knows about versions of the stack."""
