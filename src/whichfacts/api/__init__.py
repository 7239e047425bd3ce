"""What the commands do, callable from Python: each joins the stages that a user needs."""
