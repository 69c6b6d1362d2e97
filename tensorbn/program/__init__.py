"""The DAG of einsum steps, its cost, and rewrites of it. No JAX, and no model's numbers."""
