"""The two papers' experiments, run through edgel's own functions.

Each name here is a module with a ``METHOD`` text and three functions: ``measure``, ``findings`` and ``draw``.
:func:`edgel.studies.runner.run_study` puts them together.
"""

STUDIES = {
    "sobel": "Sobel orientation noise against 0.476 σ/k, and the ratio approximation",
    "bins": "One orientation bin over 1,000 noisy images, against a Gaussian",
    "rotation": "Rotation of a curve as translation of its oriented edgels",
    "mixtures": "Mixtures against kernel density, uniform spread and the R-table",
    "variation": "Gaussian against log-normal variation of a shape",
    "grid": "Recall against the spacing of the vote grid",
    "prototypes": "How the prototypes of a jointed shape overlap",
    "histograms": "Surface orientation and depth against the uniform and reciprocal laws",
    "pairs": "Neighbouring depths against the Voigt and a Gaussian",
    "bounded": "The bounded densities against their approximations",
    "planar": "The N-pixel density, the paper's and ours, against quadrature",
    "edges": "Edge maps at the best threshold, with ODS and OIS",
}
