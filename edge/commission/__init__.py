"""What a person does at a site: find, check, survey and report."""
