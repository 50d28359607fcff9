PYTHON ?= python3
# To test with an older NumPy: make test NUMPY=numpy==1.26.4
NUMPY ?=

.PHONY: demo test lint

# The demo imports few of the libraries' modules, so it does not wait for all to be byte-compiled.
.venv-demo/installed: export PIP_COMPILE = 0

demo: .venv-demo/installed
	@if .venv-demo/bin/python -c 'import rclpy' 2>/dev/null; then \
		echo 'rclpy is here, so the maze runs through real ROS 2 nodes.'; \
		.venv-demo/bin/hsom tiger --ros --steps 6000; \
	else \
		echo 'rclpy does not install here, so the maze runs in one loop.'; \
		.venv-demo/bin/hsom tiger --steps 6000; \
	fi
	.venv-demo/bin/hsom example hsom_demo/example_bag --overwrite
	.venv-demo/bin/hsom replay hsom_demo/example_bag --out hsom_demo/results --overwrite

# ROS's own pytest plugins do not load in a newer pytest. Tests of nodes mostly wait, so three
# workers suit two cores.
test: .venv-test/installed
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 .venv-test/bin/python -m pytest -p xdist -n 3

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy

.venv-test/installed: EXTRAS = test,lint

# A sourced ROS brings its own rclpy, which the wheels must not shadow.
.venv-%/installed: setup.py
	$(PYTHON) -m venv $(if $(ROS_DISTRO),--system-site-packages) $(@D)
	touch $(@D)/COLCON_IGNORE
	$(@D)/bin/python -m pip install --quiet --editable '.$(if $(EXTRAS),[$(EXTRAS)])' $(NUMPY)
	$(if $(ROS_DISTRO),,$(@D)/bin/python -m pip install --quiet --editable '.[ros]' \
		|| echo 'The ROS wheels did not install. Going on without them.')
	touch $@
