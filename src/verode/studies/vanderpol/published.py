"""The values in Faraji and Belardinelli (arXiv 2608.02662), for comparison only. They come from ODEFormer."""

from typing import Any

# Median NMSE by mu: on the test states (sections 5.1 and S3.3), and on the early and late windows (S1.3).
PUBLISHED: dict[float, dict[str, Any]] = {
    0.5: {
        "test_nmse": {"baseline_refined": 1.21, "workflow_selected": 0.287, "workflow_refined": 6.99e-4},
        "early_nmse": {"selected": 0.114, "refined": 7.39e-4},
        "late_nmse": {"selected": 0.0982, "refined": 3.19e-4},
    },
    1.5: {
        "test_nmse": {"baseline_refined": 4.5e-2, "workflow_selected": 0.0139, "workflow_refined": 3.27e-3},
        "early_nmse": {"selected": 0.00537, "refined": 1.26e-3},
        "late_nmse": {"selected": 0.00266, "refined": 8.07e-4},
    },
}
