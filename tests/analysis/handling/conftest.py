import chassis_gym as cg
import pytest


@pytest.fixture
def oversteering_sedan():
    """The sedan with 60% of its rear cornering stiffness."""
    sedan = cg.load_vehicle("sedan")
    return sedan.replace(tire={"front": sedan.tire.front, "rear": dict(sedan.tire.rear) | {"LKY": 0.6}})
