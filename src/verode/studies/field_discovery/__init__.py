"""The wake and other fields through `discover_field`: at one Re, while shedding grows, and across Re."""
