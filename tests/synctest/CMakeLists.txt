goro_test(synctest goro::goro)
