site_name: jaxnet
site_dir: build/site
strict: true
theme: readthedocs
nav:
  - index.md
  - Data: [data.md, graphs.md, samples.md, valued.md, bipartite.md]
  - Models: [spatial.md, ergm.md, ergm-terms.md, ergm-methods.md, latent.md, blocks.md, extending.md]
  - What was not observed: [link-prediction.md, attributes.md, surveys.md]
  - Working with fits: [results.md, from-r.md, gradients.md, scale.md, command-line.md, studies.md]
  - Reference: [terms.md, term-index.md, limits.md, benchmarks.md, architecture.md]
