"""What the admin's pages share: rights, scope, buttons, careful saving, figures and wording."""
