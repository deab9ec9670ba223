- id: shapely-ad
  name: shapely-ad check
  description: Check the shapes of tensors, with the project's own mypy configuration.
  entry: shapely-ad check
  # The project's own environment: in a separate one, mypy would not find what the code imports.
  language: system
  # To edit or delete one file can break a shape in another, so the whole project is checked.
  always_run: true
  pass_filenames: false
