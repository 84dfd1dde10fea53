"""Pictures and pages for people: captioned episodes, curves, and the report."""
