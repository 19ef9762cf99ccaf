"""One small language in each dialect, and one small set of words in each format."""

# Each of these accepts a(b|c)*.
AUTOMATA = {
    "aalpy": """digraph "runs/1" {
s0 [label=s0];
s1 [label="s1", shape=doublecircle];
s0 -> s1  [label=a];
s1 -> s1  [label="b"];
s1 -> s1  [label="c"];
__start0 [label="", shape=none];
__start0 -> s0  [label=""];
}""",
    "flags": """digraph {
p [initial=true]; q [isAccepting=true]; p -> q [label=a]; q -> q [label="b,c"]
}""",
    "automatalib": """/* states */ digraph g {
    s0 [shape="circle" style="dashed" label="1"]; // not yet known
    s1 [shape="doubleoctagon" label="0"];
    s2 [shape="octagon" label="2"];
    s0 -> s1 [label="a"]; s0 -> s2 [label="b"]; s1 -> s1 [label="b"]; s1 -> s1 [label="c"];
__start0 [label="" shape="none" width="0" height="0"];
__start0 -> s0;
}""",
    "automata-wiki": """digraph g {
__start0 [label="" shape="none"]
s0 [shape="doublecircle" label="s0"]
s1 [shape="circle" label="s1"]
__start0 -> s1
s1 -> s0[label="a"]
s0 -> s0[label="b"]
s0 -> s0[label="c"]
}""",
    "weiss": """digraph {
    2 [label=1 color=green]
    1 [label=start color=black shape=hexagon]
    3 [label=2 color=black]
    1 -> 2 [label=a]
    1 -> 3 [label="b,c"]
    2 -> 2 [label="b,c"]
    3 -> 3 [label="a-c"]
}""",
    "dfa-inductor": """digraph DFA {
    node [shape = circle];
    1 [peripheries=2]
    0 [style = "bold"];
    0 -> 1 [label = a];
    1 -> 1 [label = b];
    1 -> 1 [label = c];
    1 [shape = circle]
}""",
    "pysimpleautomata": """digraph{
    node [label="\\N"];
    fake0 [style=invisible]; fake1 [style=invisible]
    "('s0', 't0')" [root=True, pos="1,2 \\
3,4"]
    u [root=true]
    fake0 -> "('s0', 't0')" [style=bold]; fake1 -> u [style=bold]
    v [shape=doublecircle]; w [shape=doublecircle]
    "('s0', 't0')" -> v [label=a]; v -> v [label=b]
    u -> w [label=a]; w -> w [label=b]; w -> w [label=c]
}""",
    "peripheries": """digraph g{
    graph [dpi=300 ordering="out"]; margin=0;
    null [style=invis];
    q0 [label="q0" shape="circle" style="filled" fillcolor="white"];
    q1 [label="q1" shape="circle" peripheries=2 style="filled" fillcolor="white"];
    q2 [label="q2" shape="circle" style="setlinewidth(3),filled" fillcolor="white"];
    null->q0;
    q0->q1 [label="a"]; q0->q2 [label="b"]; q1->q1 [label="b"]; q1->q1 [label="c"];
}""",
    "flexfringe": """// produced with flexfringe //
digraph DFA {
    0 [label="root" shape=box];
        I -> 0;
    0 [ label="0 #9 fin: 0:2 , \n path: 1:6 , 0:1 , " , penwidth=2.3];
        0 -> 1 [label="a " ];
        0 -> 2 [label="b\n" ];
    1 [ label="1:#8\nfin: 0:0 , 1:6 , \n path: 1:2 , " ];
        1 -> 1 [label="b " ];
        1 -> 1 [label="c " ];
    2 [ label="2 #1 fin: \n path: 1:1 , " ];
}""",
    "flexfringe-signs": """digraph DFA { I -> -1;
    -1 [label="-1 #3 fin: -:1 , \n path: +:2 , " style=filled]; 1 [label="1 #2 fin: +:2 , \n path: "];
    -1 -> 1 [label="a "]; 1 -> 1 [label="b "]; 1 -> 1 [label="c "];
}""",
    "textbook": """digraph {
    node [shape=doublecircle]; C;
    node [shape=circle];
    qi [shape=point]
    qi -> A [label=start]
    A -> B [label=<<i>a</i>>]; B -> C [label="&epsilon;"]; C -> B [label="b, c"]
    A -> C [style=invis]
}""",
    "fstdraw": """digraph FST {
0 [label = "0", shape = circle, style = bold]
    0 -> 1 [label = "a:a"];
1 [label = "1", shape = doublecircle, style = solid]
    1 -> 1 [label = "b:b"];
    1 -> 1 [label = "c:c"];
}""",
    "att": "7\t2\ta\ta\n2\t2\tb\tb\n2\t2\tc\tc\n2\n",
    "att-acceptor": "0 1 a\n1 2 <eps>\n2 2 b\n2 2 c\n2 0.0\n3 Infinity",
    "att-no-outputs": "0 1 a <eps>\n1 1 b <eps>\n1 1 c @0@ 0\n1",
    "fstdraw-no-outputs": """digraph FST { 0 [style=bold]; 2 [shape=doublecircle]
0 -> 1 [label="a:<eps>/0"]; 1 -> 2 [label="<EPSILON>:<eps>/0"]
2 -> 2 [label="b:<eps>/0"]; 2 -> 2 [label="c:<eps>/0"] }""",
    "att-eps": "# states: 3\n0 1 a\n1 2 eps\n2 2 b\n2 2 c\n2",
    "att-titles": "Target language\nfrom\tto\tin\tout\n0\t1\ta\ta\n1\t1\tb\tb\n1\t1\tc\tc\n1\n",
    "att-spreadsheet": 'Target;;;\n;;;\n0;1;a;a\n1;1;"b";"b"\n1;1;c;c\n1;;;\n',
    "att-weights": "0\t1\ta\ta\t0.000000\n1\t1\tb\tb\t0\n1\t1\tc\tc\t0\n1\t0\n",
    "jff": """<?xml version="1.0" encoding="UTF-8"?><!--Created with JFLAP 7.1.--><structure>&#13;
<type>fa</type><automaton>
<state id="4" name="q1"><final/></state><state id="1" name="q4"><initial/></state><state id="2" name="q2"/>
<transition><from>1</from><to>2</to><read>a</read></transition>
<transition><from>2</from><to>4</to><read/></transition>
<transition><from>4</from><to>2</to><read>b, c</read></transition>
<transition><from>4</from><to>4</to><read>λ</read></transition>
<transition><from>4</from><to>4</to><read>bc</read></transition>
</automaton></structure>""",
    "jflap8": """<?xml version="1.0" encoding="UTF-8"?><structure type="editor_panel">
<structure type="transition_graph"><structure mode="Default mode" type="fsa">
<structure type="input_alph"><symbol>a</symbol><symbol>b</symbol><symbol>c</symbol></structure>
<structure type="start_state"><state><name>q0</name><id>0</id></state></structure>
<structure type="final_states"><state><name>q1</name><id>1</id></state></structure>
<structure type="state_set"><state><id>1</id></state><state><id>0</id></state></structure>
<structure type="transition_set">
<fsa_trans><input>a</input><from><id>0</id></from><to><id>1</id></to></fsa_trans>
<fsa_trans><input>b</input><from><id>1</id></from><to><id>1</id></to></fsa_trans>
<fsa_trans><input>c</input><from><id>1</id></from><to><id>1</id></to></fsa_trans>
</structure></structure>
<state_point_map><state_point><state>0</state></state_point></state_point_map></structure></structure>""",
    "json": """{"format": "nerode-dfa", "version": 1, "alphabet": ["a", "b", "c"], "start": 0,
"accepting": [false, true, false], "transitions": [[1, 2, 2], [2, 1, 1], [2, 2, 2]]}""",
}

WORDS = [("0", "0", "1"), (), ("1", "0"), ("0",), ("0", "0", "1")]
LABELS = [1, 0, 0, 1, 1]

TABLES = {
    "abbadingo": "5 2\n1 3 0 0 1 \n0 0\n0 2 1 0\n1 1 0\n1 3 0 0 1",
    "abbadingo-title": "Training set\n5 2\n1 3 0 0 1\n0 0\n0 2 1 0\n1 1 0\n1 3 0 0 1\n",
    "abbadingo-spreadsheet": "5;2;;;\n1;3;0;0;1\n0;0;;;\n0;2;1;0;\n1;1;0;;\n1;3;0;0;1\n",
    "abbadingo-comments": "# a\n5 2\n1 3 0 0 1\n0 0\n# b\n0 2 1 0\n1 1 0\n1 3 0 0 1\n",
    "abbadingo-padded": "5 2;\n1 3 0 0 1;\n0 0;\n0 2 1 0;\n1 1 0;\n1 3 0 0 1;\n",
    "abbadingo-quoted": '"5 2"\n"1 3 0 0 1"\n"0 0"\n"0 2 1 0"\n"1 1 0"\n"1 3 0 0 1"\n',
    "abbadingo-attributes": "5:d/x 2\n1:2 3 0 0 1\n0:1 0\n0:1 2 1 0\n1:4 1 0\n1:2 3 0 0 1\n",
    "colon-padded": "001:True,,\n:False,,\n10:False,,\n0:True,,\n001:True,,\n",
    "pandas-unnamed": "0,1\n001,True\n,False\n10,False\n0,True\n001,True\n",
    "spelled-empty": "id,string,is_member\n1,001,1\n2,eps,0\n3,10,0\n4,0,1\n5,001,1\n",
    "abbadingo-data": "5 2\n1 3 0/x 0/y 1:0.5\n0 0\n0 2 1/z 0\n1 1 0\n1 3 0 0 1\n",
    "stamina": "+ 0 0 1\n-\n- 1 0 \n+ 0\n+ 0 0 1\n",
    "tsv": "001\tTRUE\n\tFALSE\n10\tFALSE\n0\tTRUE\n001\tTRUE\n",
    "colon": "001:True\n:False\n10:False\n0:True\n001:True\n",
    "csv": "001,1\n,0\n10,0\n0,1\n001,1\n",
    "label-first": "+\t001\n-\t\n-\t10\n+\t0\n+\t001\n",
    "mixed-labels": "001 , TRUE\nε, false\n10,-\n0,+\n001,1\n",
    "semicolons": 'sep=;\nWords, run 1;\n;\nWort;Art\n"001";WAHR\n;FALSCH\n10;FALSCH\n0;WAHR\n001;1\n;\n',
    "margin": ",,Words,\n,,001,yes\n,,,no\n,,10,no\n,,0,yes\n,,001,yes\n",
    "pandas": ",label,word,length\n0,True,001,3\n1,False,,0\n2,False,10,2\n3,True,0,1\n4,True,001,3\n",
    "zeros-kept": 'word,label\n="001",1\n,0\n="10",0\n="0",1\n="001",1\n',
    "joined": "word,label\n001,1\n,0\n# second run\n\ufeffword,label\n10,0\n0,1\n001,1\n",
    "tokens": "0 0 1\t1\n\t0\n1 0\t0\n0\t1\n0 0 1\t1\n",
    "spaces": "001 1\n0\n10 0\n0 1\n001 1\n",
    "spaced-tokens": "0 0 1 true\nfalse\n1 0 false\n0 true\n0 0 1 true\n",
    "units": "word,label\n,-\n001,1\n,0\n10,0\n0,1\n001,1\n",
    "pandas-yes-no": "0,1\n001,yes\n,no\n10,no\n0,yes\n001,yes\n",
    "json-lines": """{"word": "001", "label": 1}\n{"label": false, "word": ""}\n{"word": "10", "label": "no"}
{"id": 7, "word": "0", "label": 1.0}\n{"text": "001", "accepted": true}\n""",
    "json-records": """[{"tokens": [0, 0, 1], "y": 1}, {"tokens": [], "y": 0}, {"tokens": [1, 0], "y": 0},
{"tokens": ["0"], "y": 1}, {"tokens": [0, 0, 1], "y": 1}]""",
    "json": """{"format": "nerode-samples", "version": 1, "alphabet": ["0", "1"], "labels": [1, 0, 0, 1, 1],
"words": [["0", "0", "1"], [], ["1", "0"], ["0"], ["0", "0", "1"]]}""",
}

SAVINGS = {
    "clean": str.encode,
    "bom-crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-unmarked": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "blank-lines": lambda text: ("\n" + text.replace("\n", "\n\n", 1) + "\n \n\n").encode(),
}
