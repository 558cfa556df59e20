#pragma once

#include <string_view>

// The words that the rules for English know. A pattern names a list as «list».
namespace vinostream::english {

struct WordList {
    std::string_view name, entries;
};

/// Each entry is `written=spoken`, where several forms may be written with "|" between them. A "~" stands for the "s"
/// of a plural, and an irregular one follows a "/". The reader of the list's name gives the spoken form.
constexpr WordList kGlossaries[] = {
    {"month",
     "January|Jan=January,February|Feb=February,March|Mar=March,April|Apr=April,May=May,June|Jun=June,July|Jul=July,"
     "August|Aug=August,September|Sept|Sep=September,October|Oct=October,November|Nov=November,December|Dec=December"},
    {"day",
     "Monday|Mon=Monday,Tuesday|Tues|Tue=Tuesday,Wednesday|Wed=Wednesday,Thursday|Thurs|Thur|Thu=Thursday,"
     "Friday|Fri=Friday,Saturday|Sat=Saturday,Sunday|Sun=Sunday"},
    // Before a name.
    {"title",
     "Mr=mister,Mrs=missus,Ms=miz,Messrs=messers,Dr=doctor,Prof=professor,St=saint,Mt=mount,Ft=fort,Gen=general,"
     "Col=colonel,Maj=major,Capt=captain,Lt=lieutenant,Sgt=sergeant,Cpl=corporal,Pvt=private,Adm=admiral,"
     "Cmdr=commander,Rev=reverend,Fr=father,Sen=senator,Rep=representative,Gov=governor,Pres=president,"
     "Hon=honorable,Supt=superintendent,Det=detective,Insp=inspector"},
    // After a name.
    {"street",
     "St=street,Ave|Av=avenue,Rd=road,Dr=drive,Blvd=boulevard,Ln=lane,Ct=court,Pl=place,Sq=square,Hwy=highway,"
     "Pkwy=parkway,Ter=terrace,Cres=crescent,Cir=circle"},
    {"compass", "N=north,S=south,E=east,W=west,NE=northeast,NW=northwest,SE=southeast,SW=southwest"},
    // Before a number.
    {"label",
     "No|no|Nr=number,Nos|nos=numbers,p|pg=page,pp=pages,Fig|fig=figure,Figs=figures,Vol|vol=volume,"
     "Ch|ch|Chap|chap=chapter,Sec|sec|Sect=section,Art=article,para|Para=paragraph,Eq|eq=equation,Op|op=opus,"
     "Ep|ep=episode,Pt|pt=part,ver|Ver=version,Apt|apt=apartment,Ste=suite,Rm=room,Fl=floor,Bldg=building,Rte|Rt=route,"
     "Hwy=highway,ext|Ext=extension,Tel|tel=telephone,Ref|ref=reference,c|ca=circa,b=born,d=died,est|Est=established,"
     "max|Max=maximum,min|Min=minimum"},
    // Anywhere, and never the end of a sentence.
    {"link",
     "e.g|E.g|eg=for example,i.e|I.e=that is,vs|Vs=versus,cf|Cf=compare,viz=namely,approx|Approx=approximately,"
     "incl=including,excl=excluding,esp=especially,a.k.a|aka=also known as"},
    // Anywhere.
    {"short",
     "etc=et cetera,Jr=junior,Sr=senior,Inc=incorporated,Ltd=limited,Corp=corporation,Bros=brothers,"
     "Dept|dept=department,Univ=university,Assn=association,govt|Govt=government,misc|Misc=miscellaneous,"
     "avg|Avg=average,appt|Appt=appointment,qty|Qty=quantity,Attn|attn=attention,Esq=esquire,vols=volumes,Blvd="
     "boulevard,"
     "Ph.D|PhD=P.H.D,w/o=without,w/=with,c/o=care of,N/A|n/a=not applicable,and/or=and or"},
    {"state",
     "AL=Alabama,AK=Alaska,AZ=Arizona,AR=Arkansas,CA=California,CO=Colorado,CT=Connecticut,DE=Delaware,DC=D.C,"
     "FL=Florida,GA=Georgia,HI=Hawaii,ID=Idaho,IL=Illinois,IN=Indiana,IA=Iowa,KS=Kansas,KY=Kentucky,LA=Louisiana,"
     "ME=Maine,MD=Maryland,MA=Massachusetts,MI=Michigan,MN=Minnesota,MS=Mississippi,MO=Missouri,MT=Montana,"
     "NE=Nebraska,NV=Nevada,NH=New Hampshire,NJ=New Jersey,NM=New Mexico,NY=New York,NC=North Carolina,"
     "ND=North Dakota,OH=Ohio,OK=Oklahoma,OR=Oregon,PA=Pennsylvania,RI=Rhode Island,SC=South Carolina,"
     "SD=South Dakota,TN=Tennessee,TX=Texas,UT=Utah,VT=Vermont,VA=Virginia,WA=Washington,WV=West Virginia,"
     "WI=Wisconsin,WY=Wyoming"},
    {"currency",
     "$=dollar~,US$|USD=U.S dollar~,C$|CA$|CAD=Canadian dollar~,A$|AU$|AUD=Australian dollar~,"
     "NZ$|NZD=New Zealand dollar~,HK$|HKD=Hong Kong dollar~,R$|BRL=real/reais,€|EUR=euro~,£|GBP=pound~,¥|JPY=yen,"
     "CNY|RMB=yuan,₹|INR|Rs|Rs.=rupee~,₩|KRW=won,₽=ruble~,₺=lira,₪=shekel~,₱=peso~,CHF=Swiss "
     "franc~,₿|BTC=bitcoin"},
    {"scale",
     "k|K|thousand=thousand,m|M|mn|MM|mln|million=million,b|B|bn|Bn|bln|billion=billion,T|tn|trn|trillion=trillion"},
    {"unit",
     "km=kilometer~,m=meter~,cm=centimeter~,mm=millimeter~,µm|μm=micrometer~,nm=nanometer~,mi=mile~,yd|yds=yard~,"
     "ft=foot/feet,inches=inch/inches,ha=hectare~,kg|kgs=kilogram~,g=gram~,mg=milligram~,µg|μg|mcg=microgram~,"
     "lb|lbs=pound~,oz=ounce~,fl oz|fl. oz=fluid ounce~,l|L=liter~,ml|mL=milliliter~,cl=centiliter~,dl|dL=deciliter~,"
     "gal=gallon~,qt=quart~,tsp=teaspoon~,tbsp|Tbsp=tablespoon~,mmol=millimole~,s|sec|secs=second~,ms=millisecond~,"
     "µs|μs=microsecond~,ns=nanosecond~,min|mins=minute~,h|hr|hrs=hour~,wk|wks=week~,mo|mos=month~,yr|yrs=year~,"
     "mph=mile~ per hour,kph|kmh=kilometer~ per hour,mpg=mile~ per gallon,rpm|RPM=revolution~ per minute,"
     "bpm|BPM=beat~ per minute,fps=frame~ per second,ppm=part~ per million,psi=pound~ per square inch,"
     "°C|ºC|℃|° C=degree~ Celsius,°F|ºF|℉|° F=degree~ Fahrenheit,°N|° N=degree~ north,°S|° S=degree~ south,"
     "°E|° E=degree~ east,°W|° W=degree~ west,°|º=degree~,%=percent,‰=per mille,¢=cent~,"
     "Hz=hertz,kHz=kilohertz,MHz=megahertz,GHz=gigahertz,W=watt~,kW=kilowatt~,MW=megawatt~,GW=gigawatt~,"
     "Wh=watt hour~,kWh=kilowatt hour~,MWh=megawatt hour~,GWh=gigawatt hour~,TWh=terawatt hour~,V=volt~,kV=kilovolt~,"
     "mV=millivolt~,mA=milliamp~,mAh=milliamp hour~,Ω=ohm~,hp=horsepower,kJ=kilojoule~,cal=calorie~,"
     "kcal=kilocalorie~,Nm=newton meter~,Pa=pascal~,hPa=hectopascal~,kPa=kilopascal~,MPa=megapascal~,"
     "mmHg=millimeter~ of mercury,dB=decibel~,px=pixel~,MP=megapixel~,pts=point~,kB|KB=kilobyte~,MB=megabyte~,"
     "GB=gigabyte~,TB=terabyte~,PB=petabyte~,KiB=kibibyte~,MiB=mebibyte~,GiB=gibibyte~,Mb|Mbit=megabit~,"
     "Gb|Gbit=gigabit~,kbps|Kbps=kilobit~ per second,Mbps=megabit~ per second,Gbps=gigabit~ per second"},
    {"vulgar", "½=1/2,⅓=1/3,⅔=2/3,¼=1/4,¾=3/4,⅕=1/5,⅙=1/6,⅛=1/8,⅜=3/8,⅝=5/8,⅞=7/8"},
    {"small", "⁻=-,⁰|₀=0,¹|₁=1,²|₂=2,³|₃=3,⁴|₄=4,⁵|₅=5,⁶|₆=6,⁷|₇=7,⁸|₈=8,⁹|₉=9"},
    {"sign",
     "&=and,+=plus,==equals,×=times,÷=divided by,±|+/-=plus or minus,≈=approximately,≠|!==is not equal to,"
     "≤|<==less than or equal to,≥|>==greater than or equal to,§=section,§§=sections,¶=paragraph,№=number,@=at,"
     "%=percent,→|->|=>=to,√=the square root of"},
};

/// Parts of patterns. Each may use the glossaries, and the parts before it.
constexpr WordList kPatternParts[] = {
    // A number neither begins nor ends within a word, or within a longer number.
    {"start", R"((?<![\p{L}0-9]|\d[.,:/]))"},
    {"end", R"((?![\p{L}0-9]|[.,:/]\d))"},
    {"whole", R"(\d{1,3}(?:,\d\d)*(?:,\d{3})+(?!\d)|\d+)"},
    {"number", R"(«whole»(?:\.\d+)?|(?<![\p{L}0-9.])\.\d+)"},
    {"year", R"(1\d{3}|20\d\d|2100)"},
    {"dom", R"(3[01]|[12]\d|0?[1-9])"},
    {"moy", R"(1[0-2]|0?[1-9])"},
    {"th", R"((?i:st|nd|rd|th))"},
    {"dash", R"( ?[-–] ?)"},
    {"hour", R"(2[0-4]|[01]?\d)"},
    {"meridiem", R"((?i:[ap](?:\.m\b\.?|m\b)))"},
    {"roman", R"((?=[IVXLCDM])M{0,3}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3})(?<=\w)\b)"},
    {"smallroman", R"((?=[IVX])X{0,3}(?:I[XV]|V?I{0,3})(?<=\w)\b)"},
    {"name", R"(\p{Lu}[\p{L}']+)"},
    {"period", R"((?:second|minute|hour|day|night|week|month|year|person|head|user|seat|share|unit|item|barrel|gallon|)"
               R"(lit(?:er|re)|mile|pound|kilo|ton|tonne|ounce|piece|serving)\b)"},
    {"measure", R"((?:cup|teaspoon|tablespoon|inch|foot|mile|pound|ounce|pint|gallon|lit(?:er|re)|acre|hour|stick)\b)"},
    // What a number counts. That makes it no year.
    {"counted", R"((?!(?:was|is|has|as|its|his|this|plus|thus|does|us|\w+ss|\w+ous|versus|onwards|whereas)\b))"
                R"((?:\p{Ll}+s|people|men|women|children|feet|staff|percent)\b)"},
    {"noun", R"((?!(?:of|in|on|at|to|for|from|and|or|per|an?|the|each|by|with|is|was|ago|away)\b)\p{Ll})"},
    {"opener",
     R"((?:The|This|That|These|Those|There|Then|They|It|Its|He|She|We|You|I|An?|In|On|At|If|But|And|So|As|)"
     R"(When|What|Where|Why|How|Who|My|Our|Your|His|Her|Their|Please|After|Before|However|For|To|Do|Is|Are|)"
     R"(Turn|Take|Visit|See|Near|From|Call|Go|Come|Now|Next|Here|Yes|No|Not|Most|Many|Some|All|Each|Let|Thanks?)\b(?!\.))"},
    {"numbered",
     R"((?:War|Chapter|Part|Book|Volume|Act|Scene|Section|Article|Title|Phase|Stage|Type|Class|Grade|Level|)"
     R"(Tier|Category|Division|Episode|Appendix|Table|Figure|Canto|Psalm|Schedule|Mark|Bowl|Apollo|Vatican))"},
    {"ruler", R"((?:King|Queen|Pope|Emperor|Empress|Tsar|Czar|Kaiser|Sultan|Pharaoh|Prince|Duke))"},
    {"regnal",
     R"((?:Henry|Edward|George|Charles|William|Richard|James|John|Paul|Elizabeth|Mary|Louis|Philip|Francis|)"
     R"(Frederick|Peter|Catherine|Alexander|Nicholas|Ivan|Napoleon|Wilhelm|Ferdinand|Leo|Pius|Benedict|)"
     R"(Gregory|Clement|Innocent|Urban|Felipe|Carlos|Gustaf|Ramesses|Ramses|Constantine|Otto|Robert|Thomas))"},
    {"saint",
     R"((?:«regnal»|Helen|Lawrence|Luci|Luke|Mark|Martin|Michael|Patrick|Andrew|Anne?|Anthony|Augustine|)"
     R"(Barbara|Bernard|Clair|Croix|David|Denis|Joseph|Jude|Kitts|Moritz|Stephen|Tropez|Vincent|Alban|Ives)\w*)"},
    {"domain", R"((?:com|org|net|edu|gov|io|ai|dev|app|info|biz|co|uk|de|fr|eu|ca|au|nz|tv|fm|ly)\b)"},
    {"filetype",
     R"((?:pdf|txt|docx?|xlsx?|pptx?|csv|json|xml|html?|ya?ml|toml|md|py|js|ts|cpp|sh|exe|zip|gz|png|jpe?g|)"
     R"(gif|svg|mp[34]|wav|log)\b)"},
};

}  // namespace vinostream::english
