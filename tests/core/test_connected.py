from sslbench.core.grouping import components, first_connected


def test_components_are_numbered_by_their_lowest_nodes():
    assert components(6, [5, 4, 3], [1, 0, 5]).tolist() == [0, 1, 2, 1, 0, 1]
    assert components(2, [], []).tolist() == [0, 1]


def test_a_chain_of_shared_keys_connects_items():
    assert first_connected([["a"], ["b"], ["c"], [], ["c", "a"], ["b", "b"]]) == [0, 1, 0, 3, 0, 1]
    assert first_connected([["a"], ["b"]]) == [0, 1]
    assert first_connected([]) == []
