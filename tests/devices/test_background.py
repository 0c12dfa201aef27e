import time


def test_an_idle_kernel_calibrates_and_the_page_remembers(kernel):
    kernel.run("""
        import dataclasses, gc
        from tablab import _gpu
        from tablab._kernel.kernel import Kernel
        from tablab.devices import _rates
        gpu_device = _gpu.get_device()
        real_adapter, real_sizes = gpu_device.adapter, _rates._PRODUCT_SIZES
        _rates.matmul.matmul(*[_rates._ones(128, 128, gpu=True)] * 2)
        gpu_device.adapter = dataclasses.replace(real_adapter, name="hardware", is_software=False)
        _rates._PRODUCT_SIZES = (128,)
        next(each for each in gc.get_objects() if type(each) is Kernel)._is_calibrated = False
    """)
    try:
        deadline = time.monotonic() + 120
        while not kernel.value("_rates._recall(_rates._adapter_key()) is not None"):
            assert time.monotonic() < deadline
            time.sleep(0.5)
    finally:
        kernel.run("gpu_device.adapter, _rates._PRODUCT_SIZES = real_adapter, real_sizes")
    assert kernel.value("_rates._known.popitem()[1].gpu_matmul") > 0
