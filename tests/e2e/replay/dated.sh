# shellcheck shell=bash
# Dated sections: each file is found and read by the settings of its extract date.

dated_config() {
    {
        printf '[hub c]\nfrom.c = id\n[satellite c]\nparent = c\n'
        printf '[source c]\nfiles = inbox/c_{date}.csv\n'
        cat
    } | config
}

test_each_file_is_read_by_the_settings_of_its_date() {
    dated_config <<'END'
extract = full
type.born = date
null = NA
[source c until 2026-03-01]
encoding = windows-1252
null =
[source c until 2026-03-02]
extract = delta
delimiter = ~
type.born = date %d/%m/%Y
END
    printf 'id~name~born\n1~M\xfcller~01/02/2000\n2~NA~\n' | deliver c_2026-03-01.csv
    printf 'id~name~born\n3~NA~03/04/2000\n' | deliver c_2026-03-02T23:00:00.csv
    printf 'id,name,born\n1,Müller,2000-02-01\n3,NA,2000-04-03\n' | deliver c_2026-03-03.csv
    ok check
    ok run
    assert_sql "SELECT extract_dts::date, id, name, born, is_deleted
                  FROM vault.sat_c JOIN (SELECT hk_c, id FROM vault.hub_c) h USING (hk_c)
                 WHERE batch_id > 0 ORDER BY 1, 2" "2026-03-01|1|Müller|2000-02-01|f
2026-03-01|2|NA||f
2026-03-02|3||2000-04-03|f
2026-03-03|2|||t"
    ok verify
}

test_a_dated_pattern_takes_only_the_files_of_its_dates() {
    dated_config <<'END'
extract = delta
done_marker = c_{date}.done
[source c until 2026-03-02]
files = inbox/old_{date:%d%m%Y}.txt
done_marker =
END
    printf 'id,v\n1,a\n' | deliver old_02032026.txt
    printf 'id,v\n2,b\n' | deliver old_03032026.txt
    printf 'id,v\n3,c\n' | deliver c_2026-03-01.csv
    printf 'id,v\n4,d\n' | deliver c_2026-03-04.csv
    printf 'id,v\n5,e\n' | deliver c_2026-03-05.csv
    touch inbox/c_2026-03-04.done
    ok run
    assert_sql "SELECT id FROM vault.hub_c WHERE batch_id > 0 ORDER BY 1" $'1\n4'
    ok status
    assert_said old_03032026.txt
    assert_said c_2026-03-01.csv
}

test_a_file_that_two_patterns_match_loads_once() {
    config <<'END'
[source c]
files = inbox/c_*.csv
extract = delta
[source c until 2026-03-02]
files = inbox/c_{date}.csv
END
    printf 'id\n1\n' | deliver c_2026-03-01.csv
    touch -d 2026-04-01 inbox/c_2026-03-01.csv
    ok run
    assert_sql "SELECT extract_dts::date FROM dvload.batches" 2026-03-01
}

test_a_named_file_is_dated_by_a_dated_pattern() {
    dated_config <<'END'
extract = delta
[source c until 2026-03-02]
files = inbox/old_{date:%d%m%Y}.txt
END
    printf 'id,v\n1,a\n' >old_01032026.txt
    ok run c --file old_01032026.txt
    assert_sql "SELECT extract_dts::date FROM dvload.batches" 2026-03-01
}

test_rules_and_columns_have_dates() {
    dated_config <<'END'
extract = delta
header = no
columns = id, op, seq
type.seq = integer
delete_when = op = D
[source c until 2026-03-01]
columns = op, id, seq
delete_when =
max_rejects = 1
trailer = END {count}
END
    printf 'D,1,1\nI,2,x\nEND 2\n' | deliver c_2026-03-01.csv
    printf '1,D,2\n' | deliver c_2026-03-02.csv
    ok run
    assert_sql "SELECT is_deleted FROM vault.sat_c WHERE batch_id > 0 ORDER BY load_dts" $'f\nt'
    printf '2,I,x\n' | deliver c_2026-03-03.csv
    expect_exit 3 run
    assert_said 'has "x" in column "seq"'
}

test_another_column_ordered_the_past() {
    dated_config <<'END'
extract = delta
type.seq = integer
type.n = integer
order_by = seq
[source c until 2026-03-01]
order_by = n
END
    printf 'id,v,n,seq\n1,b,2,1\n1,a,1,2\n' | deliver c_2026-03-01.csv
    printf 'id,v,n,seq\n1,d,1,4\n1,c,2,3\n' | deliver c_2026-03-02.csv
    ok run
    assert_sql "SELECT string_agg(v, '' ORDER BY load_dts) FROM vault.sat_c" abcd
    ok verify
}
