goro_test(tls goro_net_test_support)
