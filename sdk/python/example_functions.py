import berth as yr

yr.init()  # finds your cluster, or starts a private one


@yr.invoke(invoke_options=yr.InvokeOptions(cpu=500, retry_times=2))
def square(x: int) -> int:
    return x * x


print(sum(yr.get([square.invoke(i) for i in range(1000)])))
