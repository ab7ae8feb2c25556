"""The public calls, which `verode` exports."""
